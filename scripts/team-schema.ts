// The team file's JSON Schema, for editors. It is made from the schema that `usher up` checks the file with.
import * as z from 'zod';
import { PLACEHOLDER_CONTEXT } from '#bus/team/keys.ts';
import { createKeySections, createTeamFileSchema } from '#bus/team/schema.ts';

const SECTIONS = Object.values(createKeySections(PLACEHOLDER_CONTEXT));

/** Gives keys their meanings, which an editor shows as they are typed. A part of the file is known by the keys it has. */
function addMeanings(_: string, node: { properties?: Record<string, { description?: string }> } | null) {
  const keys = Object.entries(node?.properties ?? {});
  const part = SECTIONS.find((each) => Object.keys(each).length === keys.length && keys.every(([key]) => key in each));
  for (const [key, property] of part ? keys : []) property.description = part?.[key]?.description;
  return node;
}

export function buildTeamJsonSchema(): object {
  const schema = z.toJSONSchema(createTeamFileSchema(PLACEHOLDER_CONTEXT), {
    io: 'input',
    // The newest draft that every YAML editor knows.
    target: 'draft-7',
    override({ zodSchema, jsonSchema }) {
      if (jsonSchema.default === PLACEHOLDER_CONTEXT.login) delete jsonSchema.default;
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
      const { def } = zodSchema._zod;
      if (def.type !== 'pipe' || def.in._zod.def.type !== 'transform') return;
      // zod describes only what a preprocessing step leaves. Ours take a host's name for `{host}`, and 1984 for "1984".
      jsonSchema.type = jsonSchema.type === 'object' ? ['string', 'object'] : ['string', 'integer'];
    },
  });
  return { title: 'usher.yaml', ...JSON.parse(JSON.stringify(schema), addMeanings) };
}
