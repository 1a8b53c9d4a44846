# Sourced by the scripts that fetch from Debian with no root and no change to the
# machine's apt sources. They write $work/sources.list, then call private_apt.

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
mkdir -p "$work/lists/partial" "$work/cache"

# Runs apt-get in $work.
private_apt() (
	cd "$work"
	apt-get -qq -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=- \
		-o Dir::State::Lists="$work/lists" -o Dir::Cache="$work/cache" \
		-o Acquire::Languages=none -o Acquire::Retries=3 -o APT::Sandbox::User="$(id -un)" "$@" >/dev/null
)

# Prints "MIRROR SUITE" for each of the machine's Debian sources. With no package
# lists, as in a new container, apt no longer knows which are Debian's, so this
# goes by the release's name.
mirrors() {
	apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' 'Identifier: Packages' 'Component: main' |
		grep -E " ($(. /etc/os-release && echo "$VERSION_CODENAME")|(old)*stable)(-security|-updates)?$" |
		awk '!seen[$0]++'
}

main_mirror() {
	mirrors | awk '$2 !~ /-/ { print $1; exit }'
}
