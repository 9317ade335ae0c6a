package toolchain

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Cache is something of the user's that a toolchain looks for in the home folder, which in a sandbox is empty.
type Cache struct {
	Path string
	Kind Kind
	// The toolchain finds it through this variable, given as NAME=VALUE. Those that put paths into
	// their build keys need that, since only the same path gives the same key.
	Variable string
	// Or it finds it through a symlink, at this place in the sandbox's home folder.
	Link string
}

// A Kind says how a toolchain uses a cache.
type Kind int

const (
	// Fixed is only ever read.
	Fixed Kind = iota
	// Downloads is added to by a toolchain that can reach the network.
	Downloads
	// Keyed is never listed. Its files are named by a hash of what they were built from, so without
	// the right to list it, a command finds only what it could have built itself.
	Keyed
)

// Caches returns the caches that this user has for the toolchains on a PATH.
func Caches(searchPath []string) (caches []Cache) {
	home := os.Getenv("HOME")
	if !filepath.IsAbs(home) {
		return nil
	}
	cacheHome := setting("XDG_CACHE_HOME", home+"/.cache")
	linked := func(path, link string) Cache { return Cache{Path: path, Kind: Downloads, Link: link} }
	if onPath(searchPath, "go") {
		caches = append(caches, goCaches(home, cacheHome)...)
	}
	if onPath(searchPath, "cargo") {
		rustup, cargo := setting("RUSTUP_HOME", home+"/.rustup"), setting("CARGO_HOME", home+"/.cargo")
		caches = append(caches, Cache{Path: rustup, Variable: "RUSTUP_HOME=" + rustup}, Cache{Path: cargo + "/config.toml"})
		for _, part := range []string{"/registry", "/git"} {
			caches = append(caches, Cache{Path: cargo + part, Kind: Downloads, Variable: "CARGO_HOME=" + cargo})
		}
	}
	if onPath(searchPath, "npm") {
		caches = append(caches, linked(setting("npm_config_cache", home+"/.npm")+"/_cacache", ".npm/_cacache"))
	}
	if onPath(searchPath, "python3") {
		caches = append(caches, linked(setting("PIP_CACHE_DIR", cacheHome+"/pip"), ".cache/pip"), linked(home+"/.local/lib", ".local/lib"))
	}
	if onPath(searchPath, "java") {
		gradle := setting("GRADLE_USER_HOME", home+"/.gradle") + "/caches"
		caches = append(caches, linked(home+"/.m2/repository", ".m2/repository"),
			Cache{Path: gradle + "/modules-2", Variable: "GRADLE_RO_DEP_CACHE=" + gradle})
	}
	return slices.DeleteFunc(caches, func(c Cache) bool {
		_, err := os.Stat(c.Path)
		return err != nil || !filepath.IsAbs(c.Path)
	})
}

func setting(variable, usual string) string { return cmp.Or(os.Getenv(variable), usual) }

func onPath(searchPath []string, program string) bool {
	return slices.ContainsFunc(searchPath, func(dir string) bool { return isProgram(dir + "/" + program) })
}

// goCaches finds Go's caches as `go env` does.
func goCaches(home, cacheHome string) []Cache {
	saved, _ := os.ReadFile(setting("GOENV", setting("XDG_CONFIG_HOME", home+"/.config")+"/go/env"))
	goSetting := func(name, usual string) string {
		for line := range strings.Lines(string(saved)) {
			if value, ok := strings.CutPrefix(strings.TrimSpace(line), name+"="); ok {
				usual = cmp.Or(value, usual)
			}
		}
		return setting(name, usual)
	}
	gopath, _, _ := strings.Cut(goSetting("GOPATH", home+"/go"), ":")
	modules, builds := goSetting("GOMODCACHE", gopath+"/pkg/mod"), goSetting("GOCACHE", cacheHome+"/go-build")
	caches := []Cache{{Path: modules, Kind: Downloads, Variable: "GOMODCACHE=" + modules}}
	// go splits this command at spaces, and knows quotes but no escapes.
	if self, err := os.Executable(); err == nil && !strings.Contains(self+builds, `"`) {
		caches = append(caches, Cache{Path: builds, Kind: Keyed, Variable: `GOCACHEPROG="` + self + `" ` + GoCacheArg + ` "` + builds + `"`})
	}
	return caches
}

// JavaOptions returns the variable that gives Java its home and temporary folders, if it is on the PATH.
// Java takes neither from HOME or TMPDIR.
func JavaOptions(searchPath []string, home string) []string {
	if !onPath(searchPath, "java") {
		return nil
	}
	return []string{`JAVA_TOOL_OPTIONS=-Duser.home="` + home + `" -Djava.io.tmpdir="` + home + `"`}
}
