complete -o default -C 'headrace complete' headrace
