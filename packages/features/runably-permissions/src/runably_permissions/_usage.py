"""What common programs do with their arguments.

A form that is not listed here cannot be judged, so an option is added only once it is known not to
run a program, and not to read or write any file but its value.
"""

from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace


class Use(Enum):
    TEXT = auto()
    LIST = auto()
    """A path whose names and sizes are shown."""
    READ = auto()
    REVISION = auto()
    """Git's name for a commit, or a path."""
    WRITE = auto()
    """A file that one form of a program writes. It is judged as a redirection is."""
    CHANGE = auto()
    """A path that the program exists to change. To allow it allows that in the workspace."""
    ACTION = auto()
    """Text that has the program change something, such as the name of a new branch."""
    UNKNOWN = auto()


class Usage(Struct, frozen=True, kw_only=True):
    """Each string lists options. In `switches`, `-abc` stands for three."""

    operands: tuple[Use, ...] = (Use.READ,)
    """The last one repeats."""
    switches: str = ""
    """They take no word of their own, though a long one may have `=text`."""
    words: str = ""
    """Switches that cannot be joined to others."""
    text: str = ""
    reads: str = ""
    writes: str = ""
    first: str = ""
    """They give what would otherwise be the first operand."""
    script: str | None = None
    """The forms of that first operand that touch no other file, if it is code."""
    lists: str = ""
    """They have it show only the names below its operands."""
    in_place: str = ""
    recursive: str = ""
    follows: str = ""
    """They have it follow links as it descends."""
    hidden: str = "always"
    """They have it descend to names that start with a dot."""
    copies: bool = False
    """Whether the last operand is where the others go."""
    changes: bool = False
    """Whether it has an effect whatever its arguments are."""


ALWAYS = "always"
"""Among options, it stands for one that is always given."""
_TEXT = (Use.TEXT,)
_PATTERN = (Use.TEXT, Use.READ)

_ADDRESS = r"(?:\d+|\$|/(?:[^/\\\[\n]|\\.|\[[^]/\\\[\n]+\])*/)"
_SUBSTITUTE = "|".join(
    rf"s{bar}(?:[^{bar}\\\[\n]|\\.|\[[^]{bar}\\\[\n]+\])*{bar}(?:[^{bar}\\\n]|\\.)*{bar}[gpI\d]*"
    for bar in ("/", "#", r"\|")
)
_SED = rf"(?>(?:{_ADDRESS}(?:,(?:{_ADDRESS}|\+\d+))?)?!?(?:[pdq=]|{_SUBSTITUTE})(?: *; *|\Z))+"

_GREP = Usage(
    operands=_PATTERN,
    switches="-EFGPHhIiLlabcnoqrRsvwxzZ --color --colour --count --extended-regexp "
    "--files-with-matches --files-without-match --fixed-strings --ignore-case --invert-match "
    "--line-buffered --line-number --no-filename --no-messages --only-matching --perl-regexp "
    "--binary-files --line-regexp --null --quiet --recursive --text --with-filename --word-regexp",
    text="-A -B -C -e -m --after-context --before-context --context --exclude --exclude-dir "
    "--include --max-count --regexp",
    reads="-f --file",
    first="-e -f --file --regexp",
    recursive="-r -R --recursive",
    follows="-R",
)
_HEAD = Usage(switches="-qvz --quiet --verbose", text="-c -n --bytes --lines")
_SUM = Usage(switches="-bt")
_AWK = Usage(
    operands=_PATTERN,
    text="-F -v",
    script=r"(?!.*(?:system|getline|ARGV|SYMTAB|print.*[>|]))[^@\n]*",
)

LOOKING = {
    "cat": Usage(switches="-AbeEnsStTuv --number --show-all"),
    "cd": Usage(operands=(Use.LIST,)),
    "cut": Usage(switches="-s --complement", text="-b -c -d -f --delimiter --fields"),
    "diff": Usage(
        switches="-BNabciqrsuwy --brief --color --recursive --unified",
        text="-U",
        recursive=ALWAYS,
        follows=ALWAYS,
    ),
    "du": Usage(operands=(Use.LIST,), switches="-achkms", text="-d --max-depth", recursive=ALWAYS),
    "find": Usage(
        operands=(Use.LIST,),
        words="! ( ) -a -and -depth -empty -executable -false -ls -not -o -or -print -print0 "
        "-prune -quit -readable -true -writable -xdev",
        text="-iname -ipath -iregex -maxdepth -mindepth -mmin -mtime -name -newer -path -perm "
        "-amin -atime -cmin -ctime -group -newermt -printf -regex -regextype -size -type -user "
        "-wholename",
        recursive=ALWAYS,
    ),
    "grep": _GREP,
    "head": _HEAD,
    "ls": Usage(
        operands=(Use.LIST,),
        switches="-ACFGQRSUXabcdfghiklmnoprstuvx --all --almost-all --classify --color "
        "--full-time --group-directories-first --human-readable --reverse --sort --time-style",
        recursive="-R",
    ),
    "nl": Usage(text="-b -n -s -v -w"),
    "pwd": Usage(operands=_TEXT, switches="-LP"),
    "rg": Usage(
        operands=_PATTERN,
        switches="-.FHINPSUabcilnoqsuvwx --case-sensitive --column --count --files-with-matches "
        "--fixed-strings --heading --hidden --ignore-case --invert-match --json --line-number "
        "--multiline --no-filename --no-heading --no-ignore --only-matching --smart-case "
        "--count-matches --files --files-without-match --no-config --no-line-number --no-messages "
        "--pcre2 --quiet --stats --trim --vimgrep --with-filename --word-regexp",
        text="-A -B -C -M -T -e -g -m -r -t --color --context --glob --max-columns --max-count "
        "--after-context --before-context --max-depth --max-filesize --regexp --replace --sort "
        "--type --type-not",
        reads="-f --file",
        first="-e -f --file --regexp",
        recursive=ALWAYS,
        hidden="-. -u --hidden",
        lists="--files",
    ),
    "sed": Usage(
        operands=_PATTERN,
        switches="-Enr --quiet",
        words="-i --in-place",
        text="-e",
        first="-e",
        script=_SED,
        in_place="-i --in-place",
    ),
    "sort": Usage(
        switches="-MRVbcdfghinrsuz --ignore-case --numeric-sort --reverse --stable --unique",
        text="-k -t --field-separator --key",
        writes="-o --output",
    ),
    "stat": Usage(operands=(Use.LIST,), text="-c --format"),
    "tail": replace(_HEAD, switches=f"{_HEAD.switches} -Ff --follow"),
    "tr": Usage(operands=_TEXT, switches="-cds"),
    "uniq": Usage(operands=(Use.READ, Use.WRITE), switches="-cdiu"),
    "wc": Usage(switches="-Lclmw --bytes --chars --lines --words"),
}
"""Their forms that only look inside the workspace need no rule."""

RG_TYPES = {
    **dict.fromkeys(("py", "python"), "py pyi"),
    **dict.fromkeys(("ts", "typescript"), "cts mts ts tsx"),
    "go": "go",
    "java": "java jsp jspx properties",
    "js": "cjs js jsx mjs vue",
    "rust": "rs",
}
"""The endings that `rg --type` searches. Any other type is taken to search every file."""

PRINTING = ("echo", "printf", "true", "false")
"""No argument has them touch a file."""

_OTHERS = {
    **dict.fromkeys((*PRINTING, "git"), Usage(operands=_TEXT)),
    **dict.fromkeys(("md5sum", "sha1sum", "sha256sum"), _SUM),
    **dict.fromkeys(("awk", "gawk", "mawk"), _AWK),
    **dict.fromkeys(("egrep", "fgrep"), _GREP),
    "chmod": Usage(operands=(Use.ACTION, Use.CHANGE), switches="-Rv", recursive="-R"),
    "cp": Usage(switches="-Rafinprv", recursive="-R -a -r", copies=True),
    "file": Usage(switches="-bi --mime --mime-type"),
    "jq": Usage(
        operands=_PATTERN,
        switches="-CMRSacejnrs --compact-output --raw-output --slurp --sort-keys",
        script=r"(?s)(?!.*(?:import|include)).*",
    ),
    "mkdir": Usage(operands=(Use.CHANGE,), switches="-pv --parents"),
    "mv": Usage(operands=(Use.CHANGE,), switches="-finv", recursive=ALWAYS, copies=True),
    "rm": Usage(operands=(Use.CHANGE,), switches="-Rdfirv --force --recursive", recursive=ALWAYS),
    "rmdir": Usage(operands=(Use.CHANGE,), switches="-v"),
    "tee": Usage(operands=(Use.WRITE,), switches="-ai --append"),
    "touch": Usage(operands=(Use.CHANGE,), switches="-acm"),
    "tree": Usage(operands=(Use.LIST,), switches="-CFadfhis", text="-I -L -P", recursive=ALWAYS),
}

GIT_PATCH = "-p -u -U -W --check --color-words --function-context --patch --unified --word-diff"
GIT_SUMMARY = "-s --name-only --name-status --no-patch --numstat --quiet --shortstat --stat"
GIT_LAYOUT = (
    f"{GIT_PATCH} {GIT_SUMMARY} -M -b -w -z --abbrev --abbrev-commit --color --date --decorate "
    "--exit-code --find-renames --format --graph --histogram --ignore-all-space --no-color "
    "--no-decorate --no-ext-diff --no-renames --oneline --patience --pretty --summary "
    "--compact-summary --dirstat --ignore-blank-lines --ignore-space-change --minimal "
    "--relative-date"
)
"""They change how a change is shown, and not which one."""
_HISTORY = Usage(
    operands=(Use.REVISION,),
    switches=f"{GIT_LAYOUT} -i --all --branches --cached --first-parent --follow --merge-base "
    "--merges --no-merges --remotes --reverse --staged --tags --date-order --left-right "
    "--topo-order",
    text="-G -S -n --after --author --before --diff-filter --grep --max-count --since --skip "
    "--until",
)
_REMOTE = Usage(
    operands=(Use.ACTION,),
    switches="-quv --all --dry-run --ff-only --no-rebase --prune --quiet --rebase --set-upstream "
    "--tags",
    changes=True,
)
_MERGE = Usage(
    operands=(Use.ACTION,),
    switches="-q --abort --continue --ff-only --no-commit --no-edit --no-ff --squash",
    changes=True,
)
_CHECKOUT = Usage(
    operands=(Use.CHANGE,), switches="-q --staged", text="-b --source", recursive=ALWAYS
)

GIT_LOOKING = {
    "blame": Usage(switches="-eflnsw --date --line-porcelain --porcelain", text="-L"),
    "branch": Usage(
        operands=(Use.ACTION,),
        switches="-arv --all --contains --list --merged --no-merged --remotes --show-current",
        text="--format --sort",
    ),
    "describe": Usage(operands=_TEXT, switches="--abbrev --always --long --tags"),
    "diff": _HISTORY,
    "grep": Usage(
        operands=(Use.TEXT, Use.REVISION),
        switches="-EFHIPchilnovw --cached --count --ignore-case --line-number --name-only",
        text="-A -B -C -e",
        first="-e",
    ),
    "log": _HISTORY,
    "ls-files": Usage(
        operands=(Use.LIST,), switches="-cdmoz --cached --exclude-standard --modified --others"
    ),
    "ls-tree": Usage(operands=_TEXT, switches="-dlrtz --full-tree --long --name-only"),
    "merge-base": Usage(operands=_TEXT, switches="--is-ancestor"),
    "reflog": Usage(operands=(Use.UNKNOWN,), switches="--all --date --oneline", text="-n"),
    "rev-list": Usage(
        operands=_TEXT, switches="--all --count --left-right --max-count --no-merges", text="-n"
    ),
    "rev-parse": Usage(
        operands=_TEXT,
        switches="-q --abbrev-ref --git-dir --is-inside-work-tree --short --show-toplevel --verify",
    ),
    "shortlog": Usage(operands=_TEXT, switches="-ens --all --no-merges"),
    "show": _HISTORY,
    "status": Usage(
        operands=(Use.LIST,),
        switches="-bsuz --branch --ignored --porcelain --short --untracked-files",
        words="-uall -uno",
    ),
    "tag": Usage(operands=(Use.ACTION,), switches="-al --list --sort", text="-m"),
}

_GIT_OTHERS = {
    **dict.fromkeys(("fetch", "pull", "push"), _REMOTE),
    **dict.fromkeys(("cherry-pick", "merge", "rebase", "revert"), _MERGE),
    **dict.fromkeys(("checkout", "restore"), replace(_CHECKOUT, changes=True)),
    "add": Usage(switches="-ANnuv --all --dry-run --update", changes=True),
    "commit": Usage(
        switches="-anqs --all --allow-empty --amend --no-edit --no-verify --quiet --signoff",
        text="-m --author --date --fixup --message --trailer",
        reads="-F --file",
        changes=True,
    ),
    "config": Usage(operands=(Use.TEXT, Use.UNKNOWN), switches="-l --get --list --local"),
    "init": Usage(operands=(Use.CHANGE,), switches="-q", text="-b", changes=True),
    "mv": _OTHERS["mv"],
    "remote": Usage(operands=(Use.UNKNOWN,), switches="-v --verbose"),
    "reset": Usage(operands=(Use.ACTION,), switches="-q --mixed --soft", changes=True),
    "rm": Usage(operands=(Use.CHANGE,), switches="-qr --cached", recursive=ALWAYS),
    "stash": Usage(operands=(Use.ACTION,), switches="-q", text="-m", changes=True),
    "switch": Usage(operands=(Use.ACTION,), switches="-q", text="-c --create", changes=True),
}

PROGRAMS = LOOKING | _OTHERS
GIT = GIT_LOOKING | _GIT_OTHERS
