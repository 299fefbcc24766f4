# Sourced by the other scripts: `use_environment EXTRAS` makes .venv, once, and activates it.
# PYTHON names the interpreter to build it from, and VENV another place for it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

use_environment() {
  local venv=${VENV:-$root/.venv} extras=${1:-}
  local stamp="$venv/installed-$({ cat "$root/setup.cfg" && echo "$root $extras"; } | cksum | tr ' ' -)"
  if [[ ! -e $stamp ]]; then
    echo "Installing mr_canopy${extras:+[$extras]} into $venv" >&2
    [[ -x $venv/bin/pip ]] || "${PYTHON:-python3}" -m venv "$venv"
    "$venv/bin/python" -m pip install --quiet --editable "$root${extras:+[$extras]}" >&2
    touch "$stamp"
  fi
  "$venv/bin/python" -m compileall -q "$root/mr_canopy"
  export PATH="$venv/bin:$PATH"
}
