/** Preloaded into a run: an installation without the optional package. */
const Module = require('node:module');

const { _load: load } = Module;
Module._load = (name, ...rest) => load(name === 'koffi' ? 'not-installed' : name, ...rest);
