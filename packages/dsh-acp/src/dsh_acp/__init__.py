"""`dsh acp`: let an editor drive dsh over the Agent Client Protocol."""
