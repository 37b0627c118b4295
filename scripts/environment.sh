# Sourced by the scripts beside it, which set $scripts first.

checkout=${scripts%/*}

# The same rule as cache_dir() in core/ttprobe/_system/paths.py.
cache=${TTPROBE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ttprobe}
cache=${cache/#\~\//$HOME/}
[[ $cache == /* ]] || cache=$PWD/$cache

refuse() {
    printf '%s\n' "$@" >&2
    exit 2
}

# Sets $python and $bin, and sets the environment up if need be. The argument says how much ttnn matters:
#   required   fail without it
#   wanted     try for it again, even if an earlier set-up had to do without
#   unneeded   take whichever environment is ready
use_environment() {
    if [[ -n ${TTPROBE_PYTHON:-} ]]; then
        use_own_environment
        return
    fi
    local key
    key=$(cksum <<<"$checkout")
    local full=$cache/envs/${key%% *}
    local light=$full-light
    mention_active_ttnn
    # Without these, ~/.local would shadow the locked versions, and __pycache__ would litter the checkout.
    export PYTHONNOUSERSITE=1 PYTHONPYCACHEPREFIX=${PYTHONPYCACHEPREFIX:-$cache/bytecode}
    unset PYTHONDONTWRITEBYTECODE  # Nothing comes precompiled, so every start would compile torch again.
    if is_current "$full"; then
        bin=$full/bin
    elif [[ $1 == unneeded && ! -d $full ]] && is_current "$light"; then
        bin=$light/bin
    else
        local starter
        starter=$(any_python) || exit
        [[ $1 == required ]] && light=
        bin=$("$starter" -E -B "$scripts/bootstrap" "$cache" "$full" ${light:+"$light"})/bin || exit
    fi
    python=$bin/python
}

use_own_environment() {
    python=$(command -v "$TTPROBE_PYTHON") && [[ -f $python && -x $python ]] ||
        refuse "TTPROBE_PYTHON is $TTPROBE_PYTHON, which is not a program. Name your environment's python."
    bin=$(CDPATH='' cd -- "${python%/*}" && pwd)
}

# The set-up's last act is to copy in the two files that it worked from.
is_current() {
    [[ -x $1/bin/python && -f $1/installed.lock && -f $1/installed.toml &&
        $(<"$1/installed.lock") == "$(<"$scripts/requirements.lock")" &&
        $(<"$1/installed.toml") == "$(<"$checkout/pyproject.toml")" ]]
}

# Someone who has activated a tt-metal build would otherwise take the wheel's results for their build's.
mention_active_ttnn() {
    local active=${VIRTUAL_ENV:-${CONDA_PREFIX:-}}
    if [[ -n $active ]] && compgen -G "$active/lib/python3*/site-packages/ttnn[-.]*" >/dev/null; then
        echo "Not using the ttnn in $active. To use it, set TTPROBE_PYTHON=$active/bin/python." >&2
    fi
}

any_python() {
    local candidate
    for candidate in python3 python3.12 python3.10 /usr/bin/python3 python; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 8))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    refuse "Setting ttprobe up needs Python 3.8 or newer on PATH, and there is none. Install Python 3.12."
}
