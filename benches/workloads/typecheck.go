// Type-checks net/http and all that it imports, from source, until it is stopped.
package main

import (
	"go/importer"
	"go/token"
	"log"
)

func main() {
	for {
		if _, err := importer.ForCompiler(token.NewFileSet(), "source", nil).Import("net/http"); err != nil {
			log.Fatal(err)
		}
	}
}
