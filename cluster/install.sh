#!/usr/bin/env bash
# Installs the project on a node. The head records its versions, and workers install the same.
# uv does in a minute what takes pip several, which can be longer than a study.
set -euo pipefail
cd ~/dfu-ray
versions=~/dfu-ray-versions.txt
touch "$versions"
[ -x .uv/bin/uv ] || { python3 -m venv .uv && .uv/bin/pip install --quiet uv; }
# Ray needs the very same Python on every node. uv downloads it where it is missing.
if [ "$1" = head ]; then python=$(cat .python-version); else python=$(sed -n 's/^# Python //p' "$versions"); fi
[[ "$(.venv/bin/python -V 2> /dev/null)." == "Python $python."* ]] ||
  .uv/bin/uv venv --quiet --clear --seed --python "$python" .venv
install() { .uv/bin/uv pip install --quiet --python .venv/bin/python --compile-bytecode --reinstall-package dfu-ray "$@"; }
if [ "$1" = head ]; then
  install . "${@:2}"
  echo "# $(.venv/bin/python -V)" > "$versions"
  .venv/bin/pip list --format=freeze --exclude dfu-ray --exclude pip --exclude setuptools >> "$versions"
else
  install --constraint "$versions" .
fi
# Ray's launcher finds `ray` through ~/.bashrc.
line='export PATH="$HOME/dfu-ray/.venv/bin:$PATH"'
grep -qsxF "$line" ~/.bashrc || echo "$line" >> ~/.bashrc
