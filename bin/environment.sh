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

create_venv() {
    for python in python3 python3.11 python3.12 python3.13 python3.14; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            "$python" -m venv "$venv" >&2 && return
        fi
    done
    echo "stackyard: this needs Python 3.11 or newer, with venv, on PATH." >&2
    exit 1
}

ensure_installed tool requirements.txt --require-hashes -r "$checkout/requirements.txt"
link=$(echo "$venv"/lib/python3*/site-packages)/stackyard.pth
[ "$(cat "$link" 2>/dev/null)" = "$checkout/src" ] || echo "$checkout/src" >"$link"
