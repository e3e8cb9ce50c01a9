# Turns a command's --help into its man page, so that the two cannot disagree.
# Variables: name ("pmcprof-record"), summary, version, see_also.

function escaped(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    gsub(/\^/, "\\(ha", text)
    return "\\&" text
}

function heading(title) {
    if (verbatim)
        print ".fi"
    verbatim = 0
    section = title
    print ".SH " title
}

function keep_lines() {
    if (!verbatim)
        print ".nf"
    verbatim = 1
}

BEGIN {
    printf ".TH %s 1 \"\" \"pmcprof %s\" \"pmcprof manual\"\n", toupper(name), version
    print ".nh\n.ad l"
    heading("NAME")
    print name " \\- " summary
    heading("SYNOPSIS")
}

/^$/ {
    if (section == "SYNOPSIS")
        heading("DESCRIPTION")
    else
        new_paragraph = 1
    next
}

section == "SYNOPSIS" {
    sub(/^(usage:)? +/, "")
    print escaped($0) "\n.br"
    next
}

/^[A-Z][A-Za-z ]*:$/ {
    heading(toupper(substr($0, 1, length($0) - 1)))
    new_paragraph = 0
    next
}

section == "EXAMPLES" && /^ / {
    keep_lines()
    print escaped(substr($0, 3))
    next
}

# An option or a command, then two spaces or more, then what it means.
/^(  [^ ]|      -)/ {
    sub(/^ +/, "")
    term = $0
    meaning = ""
    if (match($0, /  +/)) {
        term = substr($0, 1, RSTART - 1)
        meaning = substr($0, RSTART + RLENGTH)
    }
    print ".TP\n\\fB" escaped(term) "\\fR\n" escaped(meaning)
    next
}

{
    if (new_paragraph)
        print ".fi\n.PP"
    new_paragraph = verbatim = 0
    sub(/^ +/, "")
    print escaped($0)
}

END {
    heading("SEE ALSO")
    print see_also
}
