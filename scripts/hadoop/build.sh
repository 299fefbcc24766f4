# shellcheck shell=bash
# Fetches and compiles the Java side of scripts/with-hadoop and scripts/mahout.

# cached_build SOURCES [FINISH]
#
# Sets $build to a cached folder that holds lib/ (the jars named by SOURCES/pom.xml) and
# classes/ (SOURCES/*.java, compiled). The function FINISH may add to a new build.
cached_build() {
  local sources=$1 finish=${2:-true}
  cached build "${sources##*/}-$(fingerprint "$sources")" make_build
}

make_build() {
  fetch_and_compile "$sources"
  "$finish"
}

# cached VARIABLE NAME MAKE
#
# Sets VARIABLE to the cached folder NAME. The function MAKE fills it the first time.
cached() {
  local cache=${XDG_CACHE_HOME:-$HOME/.cache}/mr_canopy
  local link=$cache/$2 folder

  if [[ ! -d $link ]]; then
    echo "${0##*/}: building $link (first run only)" >&2
    mkdir -p "$cache"
    folder=$(mktemp -d "$(cd "$cache" && pwd -P)/$2.XXXXXX")
    printf -v "$1" %s "$folder"
    (
      trap 'rm -rf "$folder"' EXIT
      umask 022 # The nodes read it as another user.
      chmod 755 "$folder"
      "$3"
      trap - EXIT
    ) </dev/null >&2
    # The link appears last, so no one sees half a build, even with two runs at once.
    ln -sfn "${folder##*/}" "$link"
  fi
  printf -v "$1" %s "$(cd "$link" && pwd -P)"
}

fingerprint() {
  {
    java -version 2>&1
    find "$1" -type f | LC_ALL=C sort | while read -r file; do cat "$file"; done
    cat "${BASH_SOURCE[0]}" "$0"
  } | cksum | cut -d' ' -f1
}

fetch_and_compile() {
  mvn --batch-mode --quiet --file "$1/pom.xml" -DoutputDirectory="$build/lib" \
    org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies
  javac -proc:none -cp "$build/lib/*" -d "$build/classes" "$1"/*.java
}
