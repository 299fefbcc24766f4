# shellcheck shell=bash
# The nodes' own Python: it has what tasks import, but neither mr_canopy nor mrjob.

# cached_node_python SCRIPTS
#
# Sets $node_python to a cached venv, and $base_python to the installation that it rests on.
cached_node_python() {
  local facts interpreter requirements
  facts=$(describe_driver "$1")
  {
    read -r interpreter
    read -r base_python
    requirements=$(cat)
  } <<<"$facts"
  cached node_python "node-python-$(cksum <<<"$facts" | cut -d' ' -f1)" make_node_python
}

describe_driver() (
  source "$1/environment.sh"
  python -c 'import mr_canopy, importlib.metadata as m; m.version("mr_canopy")' 2>/dev/null ||
    use_environment
  python -c '
import os, sys
from mr_canopy.execution.shipping import task_requirements
print(os.path.realpath(sys.executable), os.path.realpath(sys.base_prefix), sep="\n")
print(*task_requirements(), "pyarrow", sep="\n")'
)

make_node_python() {
  "$interpreter" -I -m venv "$node_python"
  "$node_python/bin/python" -I -m pip install --quiet --only-binary :all: \
    --requirement /dev/stdin <<<"$requirements"
}
