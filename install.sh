#!/bin/sh
# Installs nextturn into .venv, or into the folder that VENV names. `./install.sh dev` adds the development tools.
set -eu
cd "$(dirname "$0")"
venv=${VENV:-.venv}

"${PYTHON:-python3}" -m venv "$venv"
# On Linux, torch's default build brings several GB of CUDA libraries, which are of no use without an NVIDIA GPU.
if [ "$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then
    "$venv/bin/pip" install --quiet --no-deps --retries 1 --extra-index-url https://download.pytorch.org/whl/cpu torch==2.13.0
fi
"$venv/bin/pip" install --editable ".[${1:-demo}]" --quiet
