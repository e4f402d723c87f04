# shellcheck shell=bash
# Completion for bash. bpfprof itself knows its commands and options, and answers --complete.

_bpfprof_launched_command() {
	local index=1
	while [[ ${COMP_WORDS[index]} != -- ]]; do
		((index++))
	done
	_command_offset $((index + 1))
}

_bpfprof() {
	# shellcheck disable=SC2034 # _init_completion sets prev
	local cur prev words cword kind settled choice choices=()
	_init_completion -n =: || return

	{
		IFS=$'\t' read -r kind settled
		while IFS=$'\t' read -r choice _; do
			choices+=("$choice")
		done
	} < <("${words[0]/#\~\//$HOME/}" --complete "${words[@]:1:cword-1}" "$cur" 2>/dev/null)

	cur=${cur#"$settled"}
	case $kind in
	files) _filedir ;;
	scripts) [[ -z $cur ]] || _filedir stp ;;
	cgroups)
		cur=${cur:-/sys/fs/cgroup/}
		_filedir -d
		;;
	programs) mapfile -t COMPREPLY < <(compgen -c -- "${cur#[\'\"]}") ;;
	launch)
		_bpfprof_launched_command
		return
		;;
	esac
	# A process can have any name, so each choice is quoted.
	for choice in "${choices[@]}"; do
		printf -v choice %q "$choice"
		COMPREPLY+=("$choice")
	done
	[[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
	# Readline itself keeps what precedes an equals sign.
	COMPREPLY=("${COMPREPLY[@]/#/"${settled##*=}"}")
}

complete -F _bpfprof bpfprof
