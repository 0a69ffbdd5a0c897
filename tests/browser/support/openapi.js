// Prints the OpenAPI document of a real server.

import { serve } from "./programs.js";

const endings = [];
try {
  const { url } = await serve({ after: (ending) => endings.push(ending) });
  console.log(await (await fetch(`${url}api/v1/openapi.json`)).text());
} finally {
  for (const ending of endings) await ending();
}
