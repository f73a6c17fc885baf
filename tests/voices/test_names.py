import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spkd.voices.names import clean_name, name_key
from spkd_client.errors import SpkdError


@pytest.mark.parametrize(
    "name",
    ["Zoë", "李明", "Σωκράτης", "علی\u200cپور", "प्रिया", "=Zoë <b>O'Neil", "../x", "🦊", "x" * 64],
)
def test_names_in_any_script_are_kept_as_they_are(name):
    assert clean_name(name) == name


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Zoë", unicodedata.normalize("NFD", "ZOË")),
        ("Straße", "STRASSE"),
        ("Σωκράτης", "ΣΩΚΡΆΤΗΣ"),
        ("Ada L", " ada\u00a0 l "),
        ("Ada", "\uff21da\u200b"),
    ],
)
def test_case_form_and_spacing_make_no_second_person(one, other):
    assert name_key(one) == name_key(other)


def test_an_accent_makes_another_person():
    assert name_key("Zoë") != name_key("Zoe")


@pytest.mark.parametrize(
    "name", ["", " ", "\u200b", "x" * 65, "a\x1b[2J", "a\u202eb", "a\udcff", "Unknown", "guest-2"]
)
def test_what_cannot_be_shown_as_a_name_is_refused(name):
    with pytest.raises(SpkdError) as caught:
        clean_name(name)
    assert str(caught.value).isprintable()


@pytest.mark.parametrize("name", ["\u3164", "\u2800 \u2800", "\ufe0f", "\u034f\u200d", "\u115f"])
def test_an_invisible_name_is_refused(name):
    with pytest.raises(SpkdError, match="invisible"):
        clean_name(name)


@given(st.text())
def test_a_name_as_typed_finds_the_name_as_stored(typed):
    try:
        stored = clean_name(typed)
    except SpkdError:
        return
    assert clean_name(stored) == stored
    assert name_key(typed) == name_key(stored)
