# What the guides' commands get in place of programs that would change this machine.
# All runs as the test's own user, and the packages are those that the tests run with.

sudo() {
    if [ "$1" = -u ]; then shift 2; fi
    "$@"
}

useradd() { :; }

# Without its options for the owner and the group.
install() {
    local kept=()
    while [ $# -gt 0 ]; do
        case $1 in
        -o | -g) shift 2 ;;
        *) kept+=("$1") && shift ;;
        esac
    done
    command install "${kept[@]}"
}

# Only as `python3 -m venv FOLDER`.
python3() {
    mkdir -p "$3/bin"
    ln -s "$PROGRAMS/mammoqc" "$PROGRAMS/storescu" "$3/bin"
    ln -s /bin/true "$3/bin/pip"
    echo "PATH=$PWD/$3/bin:$PROGRAMS:\$PATH" >"$3/bin/activate"
}

# Runs the installed unit's command, with none of its limits.
systemctl() {
    if [ "$1" = restart ]; then kill "$service" && wait "$service"; fi
    $(sed -n 's/^ExecStart=//p' etc/systemd/system/mammoqc.service) &
    service=$!
}

# What the reader copies from an earlier command's output.
printed() { grep --only-matching --max-count 1 "$1" output; }

# What the reader types into a line that the settings file already has.
fill_in() {
    grep --quiet "^${1%%=*}=" etc/mammoqc/mammoqc.env
    sed -i "s|^${1%%=*}=.*|$1|" etc/mammoqc/mammoqc.env
}

