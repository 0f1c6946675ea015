#!/bin/sh
# Installs a browser and Graphviz for the tests, if they are missing. Takes the Python to use.
has() { command -v "$1" >/dev/null; }

apt_install() {
    has apt-get || return 1
    sudo=$([ "$(id -u)" = 0 ] || echo sudo)
    $sudo apt-get update -qq && $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$1"
}

if ! has dot && ! apt_install graphviz && ! { has brew && brew install graphviz; }; then
    echo "The tests need Graphviz: get it from https://graphviz.org/download/" >&2
    exit 1
fi

if [ -z "$CHROMIUM" ] && ! has chromium && ! has google-chrome; then
    if ! apt_install chromium && ! "$1" -m playwright install chromium; then
        echo "The tests need Chromium or Chrome: install one, and set CHROMIUM to its path" >&2
        exit 1
    fi
fi

if [ "$2" = firefox ] && ! has firefox && ! apt_install firefox-esr; then
    echo "The slow tests need Firefox: install it, and put it on the PATH" >&2
    exit 1
fi
