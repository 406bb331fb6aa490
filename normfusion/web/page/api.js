// Calls to the service. A token is kept for this tab only.

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function request(path, parameters, options = {}) {
  const query = new URLSearchParams(
    Object.entries(parameters).flatMap(([name, value]) => [value].flat().map((each) => [name, each])),
  );
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const reply = await fetch(`api/${path}?${query}`, { ...options, headers });
  if (!reply.ok) throw new Refusal(reply.status, (await reply.json()).error);
  return reply;
}

export const get = async (path, parameters = {}) => (await request(path, parameters)).json();

export const send = (event) => request("events", { wait: true }, { method: "POST", body: JSON.stringify(event) });

// EventSource cannot send a token, so this reads the stream itself, and resumes from the last id.
export async function follow(onFlips, onState) {
  let after = [];
  for (;;) {
    try {
      const reader = (await request("flips", { after })).body.pipeThrough(new TextDecoderStream()).getReader();
      onState("live");
      let unfinished = "";
      for (let part; !(part = await reader.read()).done; ) {
        const events = (unfinished + part.value).split("\n\n");
        unfinished = events.pop();
        const flips = [];
        for (const line of events.flatMap((event) => event.split("\n"))) {
          if (line.startsWith("id: ")) after = line.slice(4);
          if (line.startsWith("data: ")) flips.push(line.slice(6));
        }
        if (flips.length) onFlips(flips);
      }
    } catch (error) {
      if (error.status === 422) after = []; // the pipeline is a new one
    }
    onState("reconnecting");
    await new Promise((resume) => setTimeout(resume, 1000));
  }
}
