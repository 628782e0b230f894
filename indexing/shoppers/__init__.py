"""Reading a shopper's photo or words on the `interactive` queue, without keeping them."""
