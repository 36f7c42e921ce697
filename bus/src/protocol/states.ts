export type DecisionState = 'pending' | 'approved' | 'rejected' | 'withdrawn' | 'expired';

export type TaskState = 'waiting' | 'open' | 'claimed' | 'blocked' | 'done' | 'cancelled';
