// memory_server.c for a WebAssembly module in node. A function's address is its number, from 1.
const fs = require("fs");

const [RETURN, ERROR, SIGNAL] = [1, 2, 4];
const [RESERVE, WRITE, FILL, READ, FIND, INVOKE] = [8, 9, 10, 11, 12, 13];
const PAGE = 65536;

function put(bytes) {
  for (let done = 0; done < bytes.length; ) done += fs.writeSync(1, bytes, done);
}

function get(bytes) {
  for (let done = 0, step; done < bytes.length; done += step)
    if (!(step = fs.readSync(0, bytes, done, bytes.length - done, null))) process.exit(0);
  return bytes;
}

const putNumbers = (...numbers) => put(new Uint8Array(new BigInt64Array(numbers.map(BigInt)).buffer));
const getNumber = () => Number(new BigInt64Array(get(new Uint8Array(8)).buffer)[0]);

function end(sort, text) {
  putNumbers(sort, Buffer.byteLength(text));
  put(Buffer.from(text));
  process.exit(0);
}

function serve(library, request) {
  const memory = library.memory, names = Object.keys(library);
  const getPlace = () => new Uint8Array(memory.buffer, getNumber(), getNumber());
  if (request === RESERVE) {
    getNumber(); // There is only one block.
    const start = Math.ceil(library.__heap_base.value / 64) * 64;
    memory.grow(Math.max(0, Math.ceil((start + getNumber() - memory.buffer.byteLength) / PAGE)));
    putNumbers(RETURN, start);
  } else if (request === WRITE) {
    get(getPlace());
  } else if (request === FILL) {
    getPlace().fill(getNumber());
  } else if (request === READ) {
    const place = getPlace();
    putNumbers(RETURN, place.length);
    put(place);
  } else if (request === FIND) {
    putNumbers(RETURN, names.indexOf(get(Buffer.alloc(getNumber())).toString()) + 1);
  } else if (request === INVOKE) {
    const call = new Int32Array(memory.buffer, getNumber()), called = library[names[call[0] - 1]];
    putNumbers(RETURN, called(...call.subarray(1, 1 + called.length)));
  }
}

put(Buffer.from("tvmreg 1"));
try {
  const library = new WebAssembly.Instance(new WebAssembly.Module(fs.readFileSync(process.argv.at(-1)))).exports;
  putNumbers(RETURN, 4);
  for (;;) serve(library, getNumber());
} catch (error) {
  if (error instanceof WebAssembly.RuntimeError) end(SIGNAL, `a trap: ${error.message}`);
  end(ERROR, error.message);
}
