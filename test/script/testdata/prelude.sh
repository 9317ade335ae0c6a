# shellcheck shell=bash
# What every transcript starts with.
set -o pipefail

# at HH:MM:SS [DAY] sets the store's clock, on a day of January 2027.
at() { export IRIN_NOW="2027-01-${2:-02}T${1}Z"; clock_moved; }
clock_moved() { :; }

# order NAME [FLAG...] stages the job "Check NAME" in silence, and sets $NAME to its ID.
order() {
	local row
	row=$(irin submit --json --job "Check $1" --subject host-3 --in-response-to "$@") || return
	[[ $row =~ \"id\":\"([0-9a-f]{32})\" ]] && printf -v "$1" %s "${BASH_REMATCH[1]}"
}

# take [ARG...] claims in silence, and sets IRIN_ID and IRIN_HANDLE.
take() { eval "$(irin claim --export "$@" 2>/dev/null)"; }

irin init --test --tenant acme >/dev/null
