#!/bin/sh
# Enroll a person from one file, and ask about another.
#
#   spkd serve --http &
#   TOKEN=$(spkd token add me --manage) examples/curl.sh Ada ada.m4a question.wav
set -eu
name=$1 voice=$2 clip=$3 # The name goes into a URL, so write a space as %20.

call() {
    path=$1
    shift
    # Other users can read a command line, so the token comes through standard input.
    echo "Authorization: Bearer $TOKEN" |
        curl --silent --show-error --fail-with-body --header @- "$@" "${API:-http://127.0.0.1:7756}$path"
    echo
}

call "/v1/speakers/$name" --data-binary "@$voice"
call /v1/speakers
call /v1/identify --data-binary "@$clip"
call "/v1/verify/$name" --data-binary "@$clip"
