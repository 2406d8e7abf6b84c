complete -c headrace -a '(COMP_LINE=(commandline -cp) headrace complete)'
