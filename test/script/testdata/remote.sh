# shellcheck shell=bash
# Read after the prelude, this sends every command through irind, with an operator's token.
served=$IRIN_DIR
IRIN_TOKEN=$(irin token create --role operator 2>/dev/null)
export IRIN_TOKEN IRIN_DIR=$TMPDIR/client

# The client signs for itself, and has no chain and no log key.
mkdir -p "$IRIN_DIR/keys"
cp -p "$served"/keys/{signer,worker}.pem "$IRIN_DIR/keys"

# What a store is trusted for, a server is not: those commands are given the key that they need.
irin() {
	case "$1 ${2-}" in
	run\ * | pool\ *) IRIN_KEY=$served/keys/signer.pub command irin "$@" ;;
	chain\ verify) IRIN_KEY=$served/keys/log.pub command irin "$@" ;;
	*) command irin "$@" ;;
	esac
}

serve() {
	read -r server IRIN_SERVER < <(
		printf '%s ' "$BASHPID"
		exec irind serve --dir "$served" --listen 127.0.0.1:0 2>>"$TMPDIR/irind.log"
	)
	export IRIN_SERVER
}

# A server's clock is fixed when it starts, so moving it takes a new server.
clock_moved() { kill "$server" && serve; }

trap 'kill "$server"' EXIT
serve
