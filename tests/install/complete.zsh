# Usage: zsh complete.zsh COMPLETION LINE...
# Prints, for each line, the words that the completion offers at its end. zsh completes only on a terminal.
zmodload zsh/zpty
export COMPLETION_FOLDER=${1:h}
cat >$HOME/.zshrc <<'RC'
fpath=($COMPLETION_FOLDER $fpath)
autoload -U compinit && compinit -u -D
# Inserts all matches into the line, and prints it.
zstyle ':completion:*' completer _all_matches _complete
zstyle ':completion:*' insert true
report() {
    zle complete-word
    print -r -- ${(Q)${(z)BUFFER}} >>$HOME/offered
    BUFFER="print DONE\$((1 + 1))"
    zle accept-line
}
zle -N report
bindkey '^I' report
RC
zpty terminal TERM=dumb zsh -d -i
for line in "${@:2}"; do
    zpty -w -n terminal "$line"$'\t'
    zpty -r terminal seen '*DONE2*'
done
zpty -d terminal
cat $HOME/offered
