#!/usr/bin/env bash
# Stands before git when the workspace is one package of a granted repository. git adds and commits the whole work tree,
# but what has changed outside the package is the person's own work. With no such change, this is plain git.
git=@GIT@ top=@TOP@ package=@PACKAGE@
arguments=("$@") options=()
say_left_out() { echo "Moorage: the changes outside $package are the user's, and are left out." >&2; }
plain_git() { exec "$git" "${arguments[@]}"; }

while [[ ${1-} == -* ]]; do
  case $1 in -C | -c | --git-dir | --work-tree | --namespace) options+=("$1"); shift ;; esac
  options+=("${1-}")
  shift
done

# An alias is expanded here, since git would run what it stands for without this script. git's own commands come first.
if [[ ${1-} != @(|add|commit|status|diff|log|show) && " ${MOORAGE_GIT_ALIASES-} " != *" $1 "* ]] &&
  alias=$("$git" "${options[@]}" config --get "alias.$1" 2>/dev/null) &&
  [[ $'\n'$("$git" --list-cmds=main,others)$'\n' != *$'\n'"$1"$'\n'* ]]; then
  if [[ $alias == !* ]]; then # git puts its own folder first on the PATH of such a command.
    export MOORAGE_GIT_FOLDER=${0%/*}
    exec "$git" "${options[@]}" -c "alias.$1=!PATH=\$MOORAGE_GIT_FOLDER:\$PATH; ${alias:1}" "$@"
  fi
  words=()
  while IFS= read -r -d '' word; do words+=("$word"); done < <(xargs printf '%s\0' <<<"$alias" 2>/dev/null)
  MOORAGE_GIT_ALIASES="${MOORAGE_GIT_ALIASES-} $1" exec "$0" "${options[@]}" "${words[@]}" "${@:2}"
fi
unset MOORAGE_GIT_ALIASES # It is there to end a loop of aliases.

[[ ${1-} == commit || (${1-} == add && $# -gt 1) ]] || plain_git
[[ -z ${GIT_INDEX_FILE-} && $("$git" "${options[@]}" rev-parse --show-toplevel 2>/dev/null) == "$top" ]] || plain_git

if [[ $1 == add ]]; then
  # Only what it would add is excluded, since git misreads an exclusion that lies apart from the paths it is given.
  while IFS= read -r line; do
    path=${line#*\'} && path=${path%\'}
    [[ $line == @(add|remove)" '"* && $path != "$package"/* ]] && arguments+=(":(top,exclude,literal)$path")
  done < <(LC_ALL=C "$git" "${options[@]}" add --dry-run "${@:2}" </dev/null 2>/dev/null)
  ((${#arguments[@]} > ${#options[@]} + $#)) && say_left_out
  plain_git
fi

at_top() { GIT_LITERAL_PATHSPECS=0 "$git" -C "$top" "$@"; }

# The commit that ends a merge or its like must hold all that git has staged.
git_folder=$(at_top rev-parse --absolute-git-dir) || exit
for state in MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD SQUASH_MSG rebase-merge rebase-apply; do
  [[ -e $git_folder/$state ]] && plain_git
done
outside=()
while IFS= read -r -d '' change; do
  outside+=(":(literal)${change:3}")
done < <(at_top --no-optional-locks status --porcelain -z --no-renames -uno -- . ":(exclude,literal)$package")
((${#outside[@]})) || plain_git

# Commit from a copy of the index in which those files are as in HEAD, and count as unchanged.
scratch=$(mktemp -d "$TMPDIR/git.XXXXXX") || exit # Without a template, macOS ignores TMPDIR.
trap 'rm -rf "$scratch"' EXIT
with_copy() { GIT_INDEX_FILE=$scratch/index "$@"; }
cp -p "$git_folder/index" "$scratch/index" || exit
with_copy at_top reset -q -- "${outside[@]}" || exit
with_copy at_top ls-files -z -- "${outside[@]}" | with_copy at_top update-index -z --assume-unchanged --stdin || exit
with_copy "$git" "${arguments[@]}" || exit
say_left_out

# The real index takes over what the commit has staged in the package, as `git commit -a` does.
with_copy at_top diff-index --cached -z --name-only --no-renames HEAD -- ":(literal)$package" >"$scratch/still-staged"
committed=(":(literal)$package")
while IFS= read -r -d '' path; do
  committed+=(":(exclude,literal)$path")
done <"$scratch/still-staged"
at_top reset -q -- "${committed[@]}"
