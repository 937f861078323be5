"""The posterior of a parameter of interest: by quadrature in few dimensions, and by gradient MCMC in many."""
