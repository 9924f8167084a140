// Command kfake runs franz-go's in-memory cluster until it is killed, for `python -m bench`.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kfake"
)

func main() {
	brokers := flag.Int("brokers", 1, "how many")
	readyFile := flag.String("ready-file", "ready.json", "where to write the address")
	flag.Parse()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(*brokers)) // It listens on loopback.
	check(err)
	ready := fmt.Appendf(nil, `{"bootstrap_servers": %q}`, cluster.ListenAddrs()[0])
	check(os.WriteFile(*readyFile+".partial", ready, 0o600))
	check(os.Rename(*readyFile+".partial", *readyFile))
	select {}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
