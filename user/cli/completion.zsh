#compdef bpfprof
# Completion for zsh. bpfprof itself knows its commands and options, and answers --complete.

local -a answer choices open_choices
local kind settled line choice description program=${(Q)words[1]}

answer=("${(@f)$(${program/#\~\//$HOME/} --complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
kind=${answer[1]%%$'\t'*}
settled=${answer[1]#*$'\t'}
compset -p ${#settled}

for line in "${(@)answer[2,-1]}"; do
	choice=${line%%$'\t'*}
	description=${line#*$'\t'}
	if [[ $choice == *= ]]; then
		open_choices+=("$choice")
	else
		choices+=("${choice//:/\\:}${description:+:$description}")
	fi
done

local -i before=$compstate[nmatches]
_describe bpfprof choices
compadd -S '' -a open_choices
case $kind in
files) _files ;;
scripts) [[ -z $PREFIX ]] || _files -g '*.stp' ;;
cgroups) _files -/ -W '(/sys/fs/cgroup /)' ;;
programs) _cmdstring ;;
launch)
	local -i dashes=${words[(i)--]}
	shift $dashes words
	((CURRENT -= dashes))
	_normal
	;;
esac
((compstate[nmatches] > before))
