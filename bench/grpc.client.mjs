/**
 * The least that a gRPC client can do on `node:http2` or on `@grpc/grpc-js`: one connection, evenly
 * spaced calls, and the same protobuf decoding. Prints each call's serial and time to first token.
 */
import { setTimeout as delay } from 'node:timers/promises';
import { MESSAGES, SERVICE } from '../dist/src/backends/triton/messages.js';

const { library, url, rate, requests } = JSON.parse(process.argv[2]);
const PATH = `${SERVICE}/ModelStreamInfer`;
const REQUEST = MESSAGES.inferRequest.encode({ model: 'm', raw: [Buffer.alloc(2048)] }).finish();

/** Each library gives `call(onMessage)`, which returns a stream that emits `end`, and `close()`. */
const LIBRARIES = {
  async http2() {
    const session = (await import('node:http2')).connect(url);
    const prefix = Buffer.alloc(5);
    prefix.writeUInt32BE(REQUEST.length, 1);

    const call = (onMessage) => {
      const headers = { ':method': 'POST', ':path': PATH, 'content-type': 'application/grpc' };
      let rest = Buffer.alloc(0);
      return session
        .request(headers)
        .end(Buffer.concat([prefix, REQUEST]))
        .on('data', (chunk) => {
          rest = rest.length === 0 ? chunk : Buffer.concat([rest, chunk]);
          while (rest.length >= 5 && rest.length >= 5 + rest.readUInt32BE(1)) {
            const end = 5 + rest.readUInt32BE(1);
            onMessage(rest.subarray(5, end));
            rest = rest.subarray(end);
          }
        });
    };
    return { call, close: () => session.close() };
  },

  async 'grpc-js'() {
    const { Client, credentials } = await import('@grpc/grpc-js');
    const options = {
      'grpc.enable_retries': 0,
      'grpc.enable_channelz': 0,
      'grpc.enable_http_proxy': 0,
    };
    const client = new Client(new URL(url).host, credentials.createInsecure(), options);
    const asBytes = (bytes) => bytes;
    const call = (onMessage) =>
      client.makeBidiStreamRequest(PATH, asBytes, asBytes).on('data', onMessage).end(REQUEST);
    return { call, close: () => client.close() };
  },
};

function timeCall(client) {
  return new Promise((resolve, reject) => {
    const row = {};
    const stream = client.call((message) => {
      row.ttftMs ??= performance.now() - sentMs;
      const { response } = MESSAGES.streamResponse.decode(message);
      row.serial ??= response.raw[2].readUInt32LE();
    });
    const sentMs = performance.now();
    stream.on('end', () => resolve(row)).on('error', reject);
  });
}

const client = await LIBRARIES[library]();
// The connection opens before the clock starts, as it does in loadgen.
await timeCall(client);

const calls = [];
const startMs = performance.now();
for (let index = 0; index < requests; index++) {
  await delay(Math.max(0, startMs + (index * 1000) / rate - performance.now()));
  calls.push(timeCall(client));
}
console.log(JSON.stringify(await Promise.all(calls)));
client.close();
