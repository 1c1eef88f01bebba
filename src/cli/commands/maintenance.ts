import type { Command } from 'commander';

export function addMaintenanceCommands(program: Command): void {
  void program;
}
