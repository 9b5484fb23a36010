#!/usr/bin/env bats
# The layering check, on an invented tree.

setup() {
  cd "$BATS_TEST_TMPDIR" || return
  printf '%s\n' '# a comment' sys base 'top base' top/first top/first/deep 'top/second other/open' other other/open other/shut >table
}

# check FILE HEADER
check() {
  mkdir -p "$(dirname "$1")" && echo "#include $2" >"$1"
  run "$BATS_TEST_DIRNAME/../../ci/layers" table "$1"
}
passes() { check "$1" "$2" && [[ $status == 0 && $output == '' ]]; }
fails() { check "$1" "$2" && [[ $status == 1 && $output == "$1:1: $3" ]]; }

@test "a file may include sys, its children, its parents, what those may, and the folders above it" {
  for header in '"sys/a.hpp"' '"top/a.hpp"' '"base/a.hpp"' '"top/first/deep/a.hpp"' '"other/open/a.hpp"' '<vector>' '<sys/stat.h>'; do
    passes top/second/a.cpp "$header"
  done
  passes top/a.cpp '"top/second/a.hpp"'
  passes top/first/deep/a.cpp '"base/a.hpp"'
}

@test "a wrong include fails, at any depth" {
  fails base/a.cpp '"top/a.hpp"' 'base must not include top/a.hpp'
  fails sys/a.cpp '<base/a.hpp>' 'sys must not include base/a.hpp'
  fails top/first/a.cpp '"top/second/a.hpp"' 'top/first must not include top/second/a.hpp'
  fails top/first/deep/a.hpp '"top/second/a.hpp"' 'top/first/deep must not include top/second/a.hpp'
  fails top/second/a.cpp '"other/shut/a.hpp"' 'top/second must not include other/shut/a.hpp'
  fails other/a.cpp '"base/a.hpp"' 'other must not include base/a.hpp'
}

@test "neither a relative path nor a new folder gets past the table" {
  fails base/a.cpp '"../top/a.hpp"' '../top/a.hpp is not named from the top of the tree'
  fails base/a.cpp '"sys/../top/a.hpp"' 'sys/../top/a.hpp is not named from the top of the tree'
  fails base/new/a.cpp '"sys/a.hpp"' 'its folder is not in table'
}
