name: frozen
plugin: ./frozen.wasm
settings: {colour: teal}
