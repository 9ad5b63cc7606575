complete -c hone -a '(hone complete (commandline -opc)[2..] (commandline -ct))'
