# Sourced by the scripts beside it. Makes .venv on first use, and when the requirements change.
checkout=$(dirname "$(dirname "$(readlink -f "$0")")")
venv=$checkout/.venv

# Usage: ensure_installed NAME FILE PIP_ARGUMENT... A copy of FILE records what was installed.
ensure_installed() {
    stamp=$venv/installed-$1
    source_file=$checkout/$2
    shift 2
    cmp -s "$source_file" "$stamp" && return
    [ -x "$venv/bin/pip" ] || create_venv
    if [ -n "${STACKYARD_MIRROR-}" ]; then
        set -- --no-index --find-links "$STACKYARD_MIRROR/stackyard-wheels" "$@"
    fi
    echo "Installing Python libraries into $venv" >&2
    if ! "$venv/bin/python" -m pip install --disable-pip-version-check "$@" >"$venv/pip.log" 2>&1; then
        tail -n 5 "$venv/pip.log" >&2
        echo "stackyard: pip failed. Check the network, or name a mirror with PIP_INDEX_URL." >&2
        exit 1
    fi
    cp "$source_file" "$stamp"
}

# Usage: is_at_least MINOR PYTHON
is_at_least() {
    "$2" -c "import sys; sys.exit(sys.version_info < (3, $1))" 2>/dev/null
}

create_venv() {
    too_old=
    # The last is the only Python of a minimal RHEL 8.
    for python in python3 python3.11 python3.12 python3.13 python3.14 /usr/libexec/platform-python; do
        if is_at_least 11 "$python"; then
            "$python" -m venv "$venv" >&2 && return
            lacks_venv=$python
        elif [ -z "$too_old" ] && is_at_least 6 "$python"; then
            too_old=$python
        fi
    done
    if [ -n "${lacks_venv-}" ] || [ -z "$too_old" ]; then
        echo "stackyard: this needs Python 3.6 or newer, with venv, on PATH." >&2
        exit 1
    fi
    echo "Installing a newer Python than $too_old into $venv/python" >&2
    "$too_old" -I "$checkout/bin/own_python.py" "$venv/python" >&2
    "$venv/python/bin/python" -I -m venv "$venv" >&2
}

ensure_installed tool requirements.txt --require-hashes -r "$checkout/requirements.txt"
link=$(echo "$venv"/lib/python3*/site-packages)/stackyard.pth
[ "$(cat "$link" 2>/dev/null)" = "$checkout/src" ] || echo "$checkout/src" >"$link"
