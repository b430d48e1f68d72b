// Fetches a bookmark, which identifies the last committed transaction.
RETURN 1
