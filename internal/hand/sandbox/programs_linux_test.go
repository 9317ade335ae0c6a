package sandbox

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEverydayProgramsWork(t *testing.T) {
	for _, tc := range []struct{ program, script, want string }{
		{"chmod", `echo 'echo ran' >s; chmod +x s; ./s; chmod 777 .; ! chmod 777 .. 2>/dev/null`, "ran\n"},
		{"touch", `touch -d @1000 f; ln -s f l; touch -h -d @2000 l; stat -c %Y f l`, "1000\n2000\n"},
		{"cp", `touch -d @1000 f; chmod 640 f; cp -p f g; mkdir d; cp -a d e; stat -c '%a %Y' g`, "640 1000\n"},
		{"tar", `mkdir -p a/d; touch -d @1000 a/d/f; chmod 750 a/d a/d/f; ln -s f a/d/l; tar -C a --owner=12 --group=34 -cf t .; tar xpf t; stat -c '%a %Y' d/f`, "750 1000\n"},
		{"git", `git init -q 2>/dev/null; echo x >f; git add f; git -c user.name=n -c user.email=e commit -qm first; git gc -q; git log --format=%s`, "first\n"},
		{"bash", `bash -c 'cat <(echo substituted); cat <<<here'`, "substituted\nhere\n"},
		{"getent", `getent hosts localhost >/dev/null; id -un >/dev/null`, ""},
		{"timeout", `timeout 0.01 nice sleep 60 || echo $?`, "124\n"},
		{"python3", `python3 -c 'import asyncio, shutil, subprocess; asyncio.run(asyncio.sleep(0)); open("f", "w"); shutil.copy2("f", "g"); subprocess.run("ls")'`, "f\ng\n"},
		{"node", `node -e 'fs.writeFileSync("f", ""); fs.chmodSync("f", 0o751); console.log(String(child_process.execSync("stat -c %a f")).trim())'`, "751\n"},
	} {
		t.Run(tc.program, func(t *testing.T) {
			t.Parallel()
			needProgram(t, tc.program)
			assert.Equal(t, tc.want, succeed(t, newSandbox(t, &Policy{}), shell(tc.script)))
		})
	}
}

func TestFIFOCarriesAMessageOut(t *testing.T) {
	box := newSandbox(t, &Policy{})
	readLine(t, start(t, box, shell(`mkfifo fifo; echo ready; echo message >fifo`)))
	message, err := os.ReadFile(box.Scratch() + "/fifo")
	require.NoError(t, err)
	assert.Equal(t, "message\n", string(message))
}

func TestCurlNeedsNet(t *testing.T) {
	needProgram(t, "curl")
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "served")
	}))
	defer server.Close()

	cmd := command("curl", "-sS", "--cacert", "ca.pem", server.URL)
	fetch := func(net bool) (Exit, string) {
		box := newSandbox(t, &Policy{Net: net})
		ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
		writeFile(t, box.Scratch()+"/ca.pem", string(ca), 0o600)
		return run(t, box, cmd)
	}
	exit, out := fetch(true)
	assert.Equal(t, Exit{}, exit)
	assert.Equal(t, "served", out)
	exit, out = fetch(false)
	assert.Equal(t, Exit{Code: 7}, exit, out)
}

func TestResolverAndCertificatesAreReadable(t *testing.T) {
	var present []string
	for _, path := range []string{"/etc/resolv.conf", "/etc/hosts", "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"} {
		if _, err := os.Stat(path); err == nil {
			present = append(present, path)
		}
	}
	assert.ElementsMatch(t, present, readable(t, newSandbox(t, &Policy{Net: true}), "", "/", present...))
}
