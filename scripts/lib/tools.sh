# shellcheck shell=bash
# Finds the programs that the demo and the tests run, and installs pinned versions of missing ones.

tools=${XDG_CACHE_HOME:-$HOME/.cache}/misplaced/tools
PATH=${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:}$PATH

# The conda-forge package that holds a program.
get_package() {
    case $1 in
    etcd | etcdctl) echo etcd=3.4.16 ;;
    kube-*) echo kubernetes-server=1.34.3 ;;
    kubectl) echo kubernetes-client=1.34.3 ;;
    helm) echo kubernetes-helm=4.2.0 ;;
    shellcheck) echo shellcheck=0.11.0 ;;
    cargo-deny) echo cargo-deny=0.19.0 ;;
    bwrap) echo bubblewrap=0.11.1 ;;
    esac
}

# Installs NAME=VERSION unless it is there already, and prints the directory of its programs.
# The second argument is the alternative to print when no installer exists.
install_package() {
    local prefix=$tools/${1/=/-} installer
    if [[ ! -e $prefix/.complete ]]; then
        if ! installer=$(command -v micromamba || command -v mamba || command -v conda); then
            echo "Install micromamba, mamba or conda, or $2." >&2
            return 1
        fi
        echo "Installing $1 in $prefix" >&2
        rm -rf "$prefix"
        "$installer" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$1" >&2 ||
            return
        touch "$prefix/.complete"
    fi
    echo "$prefix/bin"
}

# Makes sure that each of these programs is on PATH.
ensure_programs() {
    local program package directory
    for program; do
        command -v "$program" >/dev/null && continue
        package=$(get_package "$program")
        if [[ -z $package ]]; then
            echo "Install $program and put it on PATH: docs/testing.md says where it comes from." >&2
            exit 1
        fi
        directory=$(install_package "$package" "put these on PATH: $(list_missing_programs "$@")") || exit
        PATH=$PATH:$directory
    done
}

list_missing_programs() {
    local program absent=()
    for program; do
        command -v "$program" >/dev/null || absent+=("$program")
    done
    echo "${absent[*]}"
}
