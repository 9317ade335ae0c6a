#!/usr/bin/env bash
# Checks an irin chain without irin, as docs/format.md describes it.
# Needs bash, jq 1.6, sha256sum and OpenSSL 3. It starts a few processes a line, so it is slow.
#
#   check-chain.sh chain.jsonl log.pub
#
# Exits 0 if the chain holds, 6 if it does not, 2 on wrong usage and 1 if a tool is missing.
set -euo pipefail
export LC_ALL=C # a line is bytes

die() {
  echo "check-chain: $2" >&2
  exit "$1"
}
refuse() { die 6 "line $number: $1"; }

[[ $# == 2 && -f $1 && -f $2 ]] || die 2 "usage: check-chain.sh CHAIN.jsonl LOG-KEY.pub"
chain=$1
for tool in jq sha256sum openssl; do
  command -v "$tool" >/dev/null || die 1 "$tool is not installed"
done
[[ $(openssl pkeyutl -help 2>&1) == *-rawin* ]] || die 1 "this openssl cannot check Ed25519: version 3 is needed"

tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT

# In base64, the DER form of an Ed25519 public key is this and then the key itself.
der=MCowBQYDK2VwAyEA
trusted=$(openssl pkey -pubin -in "$2" -outform DER 2>/dev/null | openssl base64 -A) || true
[[ $trusted == "$der"* ]] || die 2 "$2 is not an Ed25519 public key in PEM"
trusted=${trusted#"$der"}

hash_stdin() { sha256sum | cut -c1-64; }
decode() { openssl base64 -d -A <<<"$1"; }

# verify KEY SIGNATURE MESSAGE, the first two in base64.
verify() {
  printf '%s\n' '-----BEGIN PUBLIC KEY-----' "$der$1" '-----END PUBLIC KEY-----' >"$tmp/key"
  decode "$2" >"$tmp/signature"
  printf %s "$3" >"$tmp/message"
  openssl pkeyutl -verify -pubin -inkey "$tmp/key" -rawin -in "$tmp/message" -sigfile "$tmp/signature" >/dev/null 2>&1
}

# For each line, one line of fields with a unit separator between them; JSON holds that byte only escaped.
# shellcheck disable=SC2016 # The variable is jq's.
read_lines='
  # RFC 8785, for records, whose names are ASCII and whose numbers are integers. The tojson of jq
  # escapes DEL, which RFC 8785 does not, so the text around each DEL is quoted on its own.
  def canon:
    if type == "object" then "{" + (to_entries | sort_by(.key) | map((.key | canon) + ":" + (.value | canon)) | join(",")) + "}"
    elif type == "array" then "[" + (map(canon) | join(",")) + "]"
    elif type == "string" then "\"" + (split("\u007f") | map(tojson[1:-1]) | join("\u007f")) + "\""
    else tojson end;
  def only(pattern): (strings | select(test("\\A(" + pattern + ")\\z"))) // "";
  def name: only("[A-Za-z0-9._-]+");
  def user: "(0|[1-9][0-9]{0,9})(:[A-Za-z0-9._@$-]{1,64})?";
  def uids: [select(startswith("user:")) | split(",")[] | split(":")[1] | tonumber];
  def author: only("irin|test|token:[0-9a-f]{16}|user:\(user)(,login:\(user))?")
    | if uids | all(. < 4294967296) and length == (unique | length) then . else "" end;
  def signature: only("[A-Za-z0-9+/]{85}[AQgw]==");

  [try (fromjson
    | select(keys - ["by", "sig"] == ["at", "body", "kind", "prev", "seq"] and ([.at, .body, .seq | type] == ["number", "object", "number"]))
    | select((has("by") | not) or (.by | author) != "")
    | (.body.signature | objects // {}) as $signed # that of an arm is a string
    | [canon, (del(.sig) | canon), (.seq | tojson), (.prev | name), (.kind | name), (.sig | signature),
        (.body.key | only("[A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]=")), (.body.format | tojson), (.body.role | name),
        (.body.kid // $signed.kid | name), ($signed.alg | name), ($signed.value | signature),
        (.by | author), (.body.sha256 | name), (.body.first | tojson)]
      + (.body.envelope | [canon, (.audience | name), (.id | name), (["irin.directive.id.v1", .tenant, .in_response_to] | canon)])
    | join("\u001f"))][0] // ""'
jq -Rr "$read_lines" <"$chain" >"$tmp/fields"

key_id() { echo "irin-v1-$(decode "$1" | hash_stdin | cut -c1-16)"; }

check_seal() {
  if [[ $line != "$unsealed" ]]; then
    verify "$log_key" "$seal" "$unsealed" || refuse "the seal is not the log key's signature of this line"
    sealed=$number
    [[ $log_key != "$trusted" ]] || vouched=yes
  elif [[ $kind == genesis || $kind == rotate ]]; then
    refuse "a record that names a log key must be sealed"
  fi
}

check_directive() {
  [[ $alg == Ed25519 && $kid == "$(key_id "$key")" ]] || refuse "the signature names another algorithm or key"
  verify "$key" "$value" "$envelope" || refuse "the directive's signature does not verify"
  [[ $signers == *" $kid=$key "* && $revoked != *" $kid "* ]] || refuse "the directive's signer is not enrolled"
  [[ $audience == "$log_id" ]] || refuse "the directive's audience is another log"
  [[ $id == "$(printf %s "$id_input" | hash_stdin | cut -c1-32)" ]] || refuse "the directive's id does not follow from its tenant and in_response_to"
  directives=$((directives + 1))
}

# A request may have revoked its own token, so its record is judged as its first record was.
check_token() {
  local asked=$seq
  [[ $kind != request || ! $first =~ ^[0-9]{1,16}$ ]] || asked=$first
  [[ $tokens == *" $1 "* || $ended =~ \ $1=([0-9]+) && ${BASH_REMATCH[1]} -ge $asked ]] || refuse "it is by the token $1, which is not live"
}

end_tokens() {
  for token; do tokens=${tokens/ $token / } ended+="$token=$seq "; done
}

number=0 sealed=0 directives=0 vouched=no signers=' ' revoked=' ' tokens=' ' ended=' ' log_key='' log_id='' line=''
hash=$(printf '%064d' 0)
while IFS= read -r line; do
  number=$((number + 1))
  IFS=$'\x1f' read -r canonical unsealed seq prev kind seal key format role kid alg value by sha256 first envelope audience id id_input <&3
  [[ -n $line && $line == "$canonical" ]] || refuse "not a record in RFC 8785 form (CRLF, a BOM or an edit)"
  [[ $seq == "$((number - 1))" ]] || refuse "seq is out of order"
  [[ $prev == "$hash" ]] || refuse "prev is not the hash of the line before"
  hash=$(printf %s "$line" | hash_stdin)
  if ((number == 1)); then
    [[ $kind == genesis && $format == 1 ]] || refuse "not a genesis record of format 1"
    log_key=$key log_id=$hash
  fi
  check_seal
  [[ $by != token:* ]] || check_token "${by#token:}"
  case $kind in
    genesis) ((number == 1)) || refuse "a second genesis record" ;;
    rotate) log_key=$key ;;
    key.enroll) [[ $role != signer ]] || signers+="$(key_id "$key")=$key " ;;
    key.revoke) revoked+="$kid " ;;
    directive) check_directive ;;
    token) tokens+="${sha256:0:16} " ;;
    token.revoke) end_tokens "${sha256:0:16}" ;;
    loss)
      echo "warning: line $number records that acknowledged records may be lost"
      # shellcheck disable=SC2086 # It is a list of words, of hex digits.
      end_tokens $tokens
      ;;
  esac
done <"$chain" 3<"$tmp/fields"

[[ -z $line ]] || die 6 "line $((number + 1)): cut off before its LF"
((number > 0)) || die 6 "line 1: the chain is empty"
((sealed == number)) || refuse "the chain ends without a seal"
[[ $vouched == yes ]] || die 6 "line 1: the key in $2 never sealed this chain"
# Bash drops NUL bytes as it reads, and jq reads invalid UTF-8 leniently; so the file itself must be what was checked.
[[ $(cut -d $'\x1f' -f1 "$tmp/fields" | hash_stdin) == "$(hash_stdin <"$chain")" ]] || die 6 "the file has bytes outside its records"

cat <<END
ok: $number records, $directives directives
head: $hash
log: $log_id
checked: canonical bytes, links, seals, log key rotation and authors; each directive's signature, signer, id and audience
not checked: the fence, terms, a signer's tenants, weak keys, the rule of each record kind, worker signatures and evidence
not checked: whether the end was cut off, the key's holder rewrote the chain, the clock was right, or any work was done
END
