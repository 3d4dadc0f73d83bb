#!/usr/bin/env bash
# build.sh OUT LIBLITERT: build the core, the LiteRT adapter and the driver for the JVM. Run them with
#   java -cp OUT -Djava.library.path=OUT dev.pisr.Driver
set -euo pipefail
here=$(dirname "$(realpath "$0")")
library=$here/../library/src/main/java/dev/pisr
c=$here/../../c
jdk=$(dirname "$(dirname "$(realpath "$(command -v javac)")")")
mkdir -p "$1"
javac -Xlint:all -Werror -d "$1" "$library"/core/*.java "$library/LiteRtEngine.java" \
  "$here"/org/tensorflow/lite/*.java "$here/dev/pisr/Driver.java"
cc -std=c99 -O2 -Wall -Werror -shared -fPIC -DPISR_LITERT_PATH="\"$2\"" \
  -I"$jdk/include" -I"$jdk/include/linux" -I"$c/include" -I"$c/src" \
  "$here/interpreter_jni.c" "$c"/src/{engine,metadata,status}.c -ldl -o "$1/libpisr_jni.so"
