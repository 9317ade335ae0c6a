package toolchains

import (
	"cmp"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCargoTestsWithADownloadedCrate(t *testing.T) {
	bothLevels(t, "cargo git", func(s *site) {
		s.Env = append(s.Env, "RUSTUP_HOME="+cmp.Or(os.Getenv("RUSTUP_HOME"), os.Getenv("HOME")+"/.rustup"))
		dep := s.t.TempDir()
		s.write(dep+"/Cargo.toml", "[package]\nname = 'dep'\nversion = '1.0.0'\n", dep+"/src/lib.rs", "pub fn two() -> u8 { 2 }",
			"Cargo.toml", "[package]\nname = 'x'\nversion = '1.0.0'\nedition = '2021'\n[dependencies]\ndep = { git = 'file://"+dep+"' }\n",
			"src/lib.rs", "#[test] fn adds() { assert_eq!(dep::two(), 2) }", ".gitignore", "target\n",
			s.home+"/.cargo/credentials.toml", "[registry]\ntoken = 'made-up'\n")
		s.outside(`(cd ` + dep + `; git init -q; git add .; git commit -qm one); git init -q; cargo test --no-run`)

		log := s.works(`cargo test; ! cat "$CARGO_HOME/credentials.toml"`)
		assert.Contains(s.t, log, "test adds ... ok")
		if !s.landlock {
			assert.NotContains(s.t, log, "Compiling")
		}
	})
}

func TestNpmInstallsFromItsCacheAndRunsTests(t *testing.T) {
	bothLevels(t, "npm node", func(s *site) {
		packed := s.t.TempDir()
		s.write(packed+"/package.json", `{"name": "dep", "version": "1.0.0"}`, packed+"/index.js", "exports.two = 2",
			"package.json", `{"scripts": {"test": "node --test"}}`, ".gitignore", "node_modules\n", s.home+"/.npmrc", "update-notifier=false\n",
			"sum.test.js", `require("node:test")("adds", () => {
				require("assert").equal(require("dep").two, 2); require("fs").writeFileSync("node_modules/.cache", "") })`,
			"serve.js", `const s = require("http").createServer((_, r) => r.end()).listen(0, "127.0.0.1", () =>
				fetch("http://127.0.0.1:" + s.address().port).then(() => process.exit()))`)
		s.outside(`npm pack --silent ` + packed + `; npm install --offline --no-audit --silent ./dep-1.0.0.tgz; rm dep-1.0.0.tgz`)

		assert.Contains(s.t, s.works(`npm test; npm ci --offline --no-audit; npm test`), "pass 1")
		assert.NoFileExists(s.t, s.Work+"/node_modules/.cache")
		s.worksWithNamespaces("node serve.js", "listen on a port")
	})
}

func TestPytest(t *testing.T) {
	bothLevels(t, "pytest-3", func(s *site) {
		s.write("test_all.py", `
import concurrent.futures, http.server, multiprocessing, os, pty, socket, subprocess, threading, urllib.request

def test_plain(tmp_path):
    subprocess.run(["touch", tmp_path / "f"], check=True)

def test_pools():
    assert list(concurrent.futures.ProcessPoolExecutor(2).map(abs, [-1])) == [1]
    with multiprocessing.get_context("forkserver").Pool(2) as pool:
        assert pool.map(abs, [-2]) == [2]

def test_server():
    server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    assert b"test_all.py" in urllib.request.urlopen("http://localhost:%d" % server.server_port).read()

def test_terminal():
    pid, fd = pty.fork()
    if pid == 0:
        os.execlp("sh", "sh", "-c", "stty size </dev/tty")
    assert os.read(fd, 3) == b"0 0"

def test_tmp():
    open("/tmp/irin-test-never-outside", "w").close()
`)
		assert.Contains(s.t, s.works("pytest-3 -k plain"), "1 passed")
		for test, hint := range map[string]string{"pools": "no /dev/shm", "server": "listen on a port", "terminal": "no terminals", "_tmp": "/tmp is closed"} {
			s.worksWithNamespaces("pytest-3 -k "+test, hint)
		}
		assert.NoFileExists(s.t, "/tmp/irin-test-never-outside")
	})
}

func TestJavaHasItsHomeTemporaryFilesAndMavensRepository(t *testing.T) {
	bothLevels(t, "javac java", func(s *site) {
		s.write(s.home+"/.m2/repository/dep.txt", "cached", s.home+"/.m2/settings.xml", "<password>made-up</password>",
			"Main.java", `import java.nio.file.*;
			class Main { public static void main(String[] args) throws Exception {
				Path home = Path.of(System.getProperty("user.home"));
				Files.createTempFile("job", null);
				Files.writeString(home.resolve("written"), "");
				System.out.println(Files.readString(home.resolve(".m2/repository/dep.txt")) + " " + Files.exists(home.resolve(".m2/settings.xml")));
			} }`)
		assert.Contains(s.t, s.works(`javac Main.java; java Main; test -f ~/written`), "cached false\n")
	})
}

func TestGitFromASubfolderAndAWorktree(t *testing.T) {
	bothLevels(t, "git", func(s *site) {
		s.write("main/sub/a", "a\n", "main/other/b", "b\n")
		s.outside(`cd main; git init -q; git add .; git commit -qm one; git worktree add -q ../linked`)
		project := s.Work
		for _, dir := range []string{"/main/sub", "/linked", "/linked/sub"} {
			s.Work = project + dir
			assert.Equal(s.t, "two\none\n", s.works(identity+`git status --short; echo new >new; git add new; git commit -qm two; git log --format=%s`), dir)
			assert.Equal(s.t, "one\n", s.outside("git status --short; git log --format=%s"))

			result, log := s.hand(`git status --short .; git log --format=%s`)
			assert.Zero(s.t, result.Status, result.Stderr)
			assert.Equal(s.t, "one\n", log, dir)
		}
	})
}

func TestProgramsThatAreLinksIntoTheirInstallations(t *testing.T) {
	bothLevels(t, "python3 node", func(s *site) {
		share := s.home + "/.local/share"
		s.write(share+"/venvs/app/bin/app", "#!"+share+"/venvs/app/bin/python\nprint('app')\n",
			share+"/agent/versions/1.0/agent", "#!/bin/sh\ncat \"$(dirname \"$(readlink -f \"$0\")\")/name\"\n", share+"/agent/versions/1.0/name", "agent\n",
			share+"/js/node_modules/tool/cli.js", "#!/usr/bin/env node\nrequire('dep')\n", share+"/js/node_modules/dep/index.js", "console.log('tool')",
			share+"/agent/login", "made-up", share+"/keyring", "made-up")
		s.outside(`cd ~/.local; /usr/bin/python3 -m venv --without-pip share/venvs/app; mkdir bin
			for program in venvs/app/bin/app agent/versions/1.0/agent js/node_modules/tool/cli.js; do chmod +x share/$program; ln -s ../share/$program bin; done
			ln -s ../share/keyring bin/not-a-program`)
		s.Env = append(s.Env, "PATH="+s.Bin+":"+s.home+"/.local/bin:"+os.Getenv("PATH"))
		assert.Equal(s.t, "app\nagent\ntool\n", s.works(`app; agent; cli.js; cat `+share+`/agent/login `+share+`/keyring 2>/dev/null || :`))
	})
}

func TestAProjectsOwnProgramsAreThoseOfTheCopy(t *testing.T) {
	bothLevels(t, "git", func(s *site) {
		s.write("app/bin/tool", "#!/bin/sh\ncat \"${0%/*}/../lib/word\"\n", "app/lib/word", "old\n", "tools/helper", "#!/bin/sh\necho helper\n")
		s.outside(`chmod +x app/bin/tool tools/helper; git init -q; git add .; git commit -qm one`)
		s.Env = append(s.Env, "PATH="+s.Bin+":"+s.Work+"/app/bin:"+s.Work+"/tools:"+os.Getenv("PATH"))
		s.Work += "/app"
		assert.Equal(s.t, "new\nhelper\n", s.works(`echo new >lib/word; tool; helper`))
		result, _ := s.hand(`echo broken >lib/word`, "--workspace", "--check", `test "$(tool)" = old`)
		assert.Contains(s.t, result.Stderr, "gate_refused")
	})
}

func TestNoToolchainOrWorkspaceBringsCredentials(t *testing.T) {
	bothLevels(t, "git", func(s *site) {
		other := s.t.TempDir()
		s.write(other+"/bin/.env", "made-up", other+"/lib/deep/.netrc", "made-up", s.home+"/bin/.env", "made-up", "settings/live", "made-up")
		s.outside(`ln -s settings/live .env; git init -q; git add .env; git commit -qm one; irin init --dir store >/dev/null; mkdir tmp`)
		s.Env = append(s.Env, "PATH="+s.Bin+":"+other+"/bin:"+s.home+"/bin:"+os.Getenv("PATH"), "TMPDIR="+s.Work+"/tmp")
		script := `grep -rs -e made-up -e PRIVATE . ` + other + " " + s.home + `/bin ` + other + `/*/.env ` + other + `/lib/deep/.netrc || :; git status --short -uno`
		for _, flags := range [][]string{nil, {"--workspace"}} {
			result, log := s.hand(script, flags...)
			assert.Zero(s.t, result.Status, result.Stderr)
			assert.Empty(s.t, log, flags)
			assert.Regexp(s.t, `^(.*the run changed no file\n)?$`, result.Stderr, flags)
		}
	})
}
