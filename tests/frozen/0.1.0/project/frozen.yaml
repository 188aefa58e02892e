name: frozen
plugin: ./frozen.wasm
