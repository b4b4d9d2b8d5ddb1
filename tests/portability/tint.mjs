// node tint.mjs DAWN_FOLDER: reads a JSON list of {name, code}, and writes one of complaints.
// Dawn's null backend compiles and validates with WebGPU's default limits, and needs no GPU.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const dawn = createRequire(import.meta.url)(
  `${process.argv[2]}/node_modules/webgpu/dist/linux-x64/dawn.node`,
);
const gpu = dawn.create(["backend=null"]);
const adapter = await gpu.requestAdapter();
const device = await adapter.requestDevice({ requiredFeatures: ["subgroups"] });

const complaints = [];
for (const { name, code } of JSON.parse(readFileSync(0, "utf8"))) {
  // naga refuses the directive that Tint requires.
  const directive = code.includes("subgroup") ? "enable subgroups; " : "";
  device.pushErrorScope("validation");
  const module = device.createShaderModule({ code: directive + code });
  device.createComputePipeline({ layout: "auto", compute: { module } });
  const error = await device.popErrorScope();
  if (error) complaints.push(`${name}: ${error.message}`);
}
// The device would keep the process alive.
process.stdout.write(JSON.stringify(complaints), () => process.exit());
