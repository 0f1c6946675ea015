#!/bin/sh
# One line for each thing that `make` cannot install itself. Takes the Python to use.
status=0
missing() {
    echo "$1" >&2
    status=1
}

if ! "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
    missing "Python 3.11 or newer is needed: get it from https://www.python.org/downloads/, or name one with make PYTHON=python3.12"
elif ! "$1" -c 'import ensurepip, venv' 2>/dev/null; then
    missing "Python's venv module is needed: on Debian and Ubuntu, run sudo apt-get install python3-venv"
fi

if ! node -e 'const [a, b] = process.versions.node.split("."); process.exit(a * 1000 + +b < 20019 ? 1 : 0)' 2>/dev/null; then
    missing "Node 20.19 or newer is needed: get it from https://nodejs.org/en/download"
elif ! command -v npm >/dev/null; then
    missing "npm is needed: it comes with Node from https://nodejs.org/en/download"
fi
exit $status
