export function showAttention() {}
