"""`python -m spkd`"""

from spkd.cli import main

main()
