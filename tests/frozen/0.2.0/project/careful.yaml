name: careful
plugin: ./frozen.wasm
permissions: {writes: confirm}
