# Completion for hone in fish. Load it with: hone completion fish | source
function __hone_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l lines ($words[1] __complete $words[2..] "$typed" 2>/dev/null)
    string join \n -- $lines[2..]
    set -l flag (string match -r -- '^--[^=]*=' "$typed")
    set -l path (string replace -r -- '^--[^=]*=' '' "$typed")
    switch "$lines[1]"
        case files
            string join \n -- "$flag"(__fish_complete_path "$path")
        case folders
            string join \n -- "$flag"(__fish_complete_directories "$path")
    end
end
complete -c hone -f -a '(__hone_complete)'
