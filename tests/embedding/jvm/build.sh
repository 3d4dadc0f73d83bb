#!/usr/bin/env bash
# build.sh OUT LIBLITERT: build the Android library, its stand-ins and the driver for the JVM.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
runtime=$here/../../../runtime
jdk=$(dirname "$(dirname "$(realpath "$(command -v javac)")")")
mkdir -p "$1"
find "$here" "$runtime/android/library/src" -name '*.java' -exec javac -Xlint:all -Werror -d "$1" {} +
cc -std=c99 -O2 -Wall -Werror -shared -fPIC -DPISR_LITERT_PATH="\"$2\"" \
  -I"$jdk/include" -I"$jdk/include/linux" -I"$runtime/c/include" -I"$runtime/c/src" \
  "$here/interpreter_jni.c" "$runtime"/c/src/{engine,metadata,status}.c -ldl -o "$1/libpisr_jni.so"
