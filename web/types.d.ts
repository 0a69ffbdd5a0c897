// The types that the page's modules share. Those of the API come from its OpenAPI document; see `check`.

import type { components, paths } from "./api.generated.d.ts";

type Operation<Path, Method> = paths[`/api/v1${Path & string}` & keyof paths] extends infer Item
  ? Item[Method & keyof Item]
  : never;
type Json<Message> = Message extends { content: { "application/json": infer Body } } ? Body : never;
type OrNone<Parameters> = [NonNullable<Parameters>] extends [never] ? object : NonNullable<Parameters>;

declare global {
  type Api = components["schemas"];
  type Routes<Method extends "get" | "post"> = keyof {
    [
      Path in keyof paths as paths[Path][Method] extends object
        ? Path extends `/api/v1${infer Rest}`
          ? Rest
          : never
        : never
    ]: 0;
  } &
    string;
  /** The parameters of a route, from its path and its query. */
  type Given<Path, Method> =
    Operation<Path, Method> extends { parameters: { path?: infer InPath; query?: infer InQuery } }
      ? object & OrNone<InPath> & OrNone<InQuery>
      : never;
  type Sent<Path> = Operation<Path, "post"> extends { requestBody?: infer Body } ? Json<Body> : never;
  type Answer<Path, Method> = Operation<Path, Method> extends { responses: { 200: infer Ok } } ? Json<Ok> : never;

  type Content = import("./page/core/dom.js").Content;
  /** Loads what an address stands for, and describes it. */
  type View = (route: import("./page/core/route.js").Route, signal: AbortSignal) => Promise<Content>;
}
