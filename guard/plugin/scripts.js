// Each script that has a name is a slash command. The guard tells the lead what the command means.

export function scriptCommandsOnOpenCode1(guard) {
  return {
    async config(config) {
      for (const { name, description, agent } of guard.crew.commands) {
        config.command ??= {}
        config.command[name] ??= { description, agent, template: `/${name} $ARGUMENTS` }
      }
    },
  }
}

export async function scriptCommandsOnOpenCode2(guard, ctx) {
  await ctx.command.transform((commands) => {
    for (const { name, description, agent } of guard.crew.commands) {
      const execute = async ({ sessionID, prompt, delivery }) => {
        await ctx.session.switchAgent({ sessionID, agent })
        await ctx.session.prompt({ ...prompt, sessionID, delivery, text: `/${name} ${prompt.text}` })
      }
      commands.add({ name, description, execute })
    }
  })
}
