// Server-sent events. The parsers that run on Node 20 drop an event with only an id, which keeps a quiet stream's place.

export type SentEvent = Partial<Record<"event" | "id" | "data", string>>;

/** Gives whole events only. A keep-alive is an event with no members. */
export async function* readEvents(body: ReadableStream<Uint8Array>): AsyncGenerator<SentEvent, undefined> {
  const decoder = new TextDecoder();
  let unfinished = "";
  let event: SentEvent = {};
  for await (const chunk of body) {
    const lines = (unfinished + decoder.decode(chunk, { stream: true })).split(/\r?\n/);
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      const [, name, value = ""] = /^(\w+): ?(.*)$/s.exec(line) ?? [];
      if (line === "") {
        yield event;
        event = {};
      } else if (name === "data") {
        event.data = event.data === undefined ? value : `${event.data}\n${value}`;
      } else if (name === "event" || name === "id") {
        event[name] = value;
      }
    }
  }
}
