// Serve runs the scripted model API on a free port of the loopback address, and prints its URL.
//
//	serve -key KEY SCRIPT.json
//
// The script is a JSON array of turns, such as [{"shell": "ls"}, {"text": "Done."}].
package main

import (
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/internal/testkit/provider"
)

func main() {
	key := flag.String("key", "", "the key that clients must send")
	flag.Parse()
	log.Fatal(serve(*key, flag.Arg(0)))
}

func serve(key, scriptFile string) error {
	script, err := os.ReadFile(scriptFile)
	if err != nil {
		return err
	}
	var turns []provider.Turn
	if err := json.Unmarshal(script, &turns, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Println("http://" + listener.Addr().String())
	server := &http.Server{Handler: &provider.Server{Key: key, Script: provider.Turns(turns...)}, ReadHeaderTimeout: time.Minute}
	return server.Serve(listener)
}
