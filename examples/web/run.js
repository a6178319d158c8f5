// Runs a model in onnxruntime-web on a CSV of points, and prints a CSV that `polyrelu check` can judge.
//
//     npm install --prefix examples/web
//     polyrelu check model.onnx --write-probes probes.csv
//     node examples/web/run.js model.onnx probes.csv OUTPUT_NAME... > outputs.csv
//     polyrelu check model.onnx --outputs outputs.csv
import { readFileSync } from "node:fs";
import * as ort from "onnxruntime-web";

const [model, points, ...outputs] = process.argv.slice(2);
const lines = readFileSync(points, "utf8").trim().split("\n").slice(1);
const rows = lines.map((line) => line.split(",").map(Number));

ort.env.wasm.numThreads = 1;
const session = await ort.InferenceSession.create(readFileSync(model));
const x = new ort.Tensor(session.inputMetadata[0].type, rows.flat(), [rows.length, rows[0].length]);
const { y } = await session.run({ x });

const width = y.dims[1];
console.log(outputs.join(","));
console.log(rows.map((_, row) => y.data.subarray(row * width, (row + 1) * width).join(",")).join("\n"));
