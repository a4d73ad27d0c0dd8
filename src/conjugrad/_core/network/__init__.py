"""Networks: their stages, losses, derivatives and predictions. Built from cgcore/network/."""
